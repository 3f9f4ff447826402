"""Small, made-up stand-ins for the reader's own files that the manual's commands name."""

import gzip

import numpy as np

DESIGN = """item,sentence,label,count,verb
a,N1 V1 N2,yes,6,V1
b,N1 N2 V1,no,4,V1
c,N1 V2 N2,yes,5,V2
d,N1 N2 V2,,0,V2"""
STRINGS = "ab\nab\naabb\nab\naaabbb"
PROSE = "the cat sat on the mat\nthe dog sat on the cat\nthe court ruled on the bank"
PARTS = """import nevidence as ne

class Forgetful(ne.Associator):
    decay: float = ne.parameter(0.01, low=0, high=1)

    def step(self, weights, cues, outcomes):
        error = outcomes - self.predict(weights, cues)
        return (1 - self.decay) * weights + 0.1 * cues[:, None] * error[None], error
"""


def table(header, *columns):
    return "\n".join([header, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


def files_for(page):
    random = np.random.default_rng(0)

    def normal(mean, sd, size):
        return random.normal(mean, sd, size).round(2)

    items = [f"M{modifier}-P{place}" for modifier in "1234" for place in "12"]
    trial, vowel = np.arange(1, 41), np.arange(40) % 2
    right = np.array([*"jk"])[vowel]
    choice = np.where(random.random(40) < 0.75, right, right[::-1])
    formants = normal(300 + 400 * vowel, 30, 40), normal(2200 - 1000 * vowel, 80, 40)
    answers = random.choice([1, 2, 3, 4], 160, p=[0.55, 0.15, 0.15, 0.15])
    times = (150 + np.exp(normal(5.7, 0.5, 160))).round()
    return {
        "README.md": {"my_corpus.txt": PROSE},
        "categories.md": {
            "stimuli.csv": "stimulus,category,x,y\na,A,0,0\nb,A,0.4,0\nc,B,1.5,2\nd,B,2,1.6\n"
            "e,,0,2\nf,,2,0",
            "responses.csv": table(
                "stimulus,yes,trials", "abcdef", [37, 35, 5, 3, 27, 12], [40] * 6
            ),
        },
        "corpora.md": {
            "novels/one.txt": PROSE,
            "events.tab.gz": "cues\toutcomes\nred_round\tapple\nyellow_round\tlemon",
            "new.csv": "cues,outcomes\nred,apple",
        },
        "curves.md": {"times.csv": table("trial,rt", trial, normal(1 + 2 * 0.9**trial, 0.1, 40))},
        "feedback.md": {
            "trials.csv": table("stimulus,correct_action,choice", vowel, right, choice)
        },
        "fitting.md": {
            "responses.csv": table(
                "item,yes,trials", items, [19, 17, 3, 15, 18, 2, 19, 11], [20] * 8
            )
        },
        "grammars.md": {"my_strings.txt": STRINGS},
        "iterated.md": {
            "design.csv": DESIGN,
            "points.csv": "x,y\n0,1\n0.5,0.5\n1,0",
            "marbles.csv": table("condition,observed,produced", vowel, trial % 6, trial % 5),
        },
        "languages.md": {"my_grammar.txt": "S -> a S b | a b", "my_strings.txt": STRINGS},
        "learning.md": {"speech.txt": PROSE},
        "networks.md": {"flowers.csv": table("length,width,species", *formants, right)},
        "retrieval.md": {
            "trials.csv": table("participant,response,rt_ms", np.arange(160) % 8, answers, times)
        },
        "segmentation.md": {"speech.txt": PROSE},
        "sequences.md": {
            "words.txt": STRINGS,
            "labelled.csv": "string,label\nab,yes\naabb,yes\naab,no\nba,no",
        },
        "sounds.md": {
            "sounds.csv": table("token,f1,f2", (trial - 1) // 2, *formants),
            "vowels.csv": table("vowel,f1,f2", right, *formants),
        },
        "strings.md": {"train.txt": PROSE, "probes.txt": "the dog sat", "test.txt": "the cow sat"},
        "sweeps.md": {
            "mine/parts.py": PARTS,
            "mine/learner/forgetful.yaml": "_target_: parts.Forgetful\ndecay: 0.01",
        },
        "topics.md": {
            "news.txt": PROSE,
            "stop.txt": "the\non",
            "ap.ldac.gz": "2 0:2 1:1\n2 1:3 2:1",
            "ap.tokens": "court\nbank\nriver",
        },
        "words.md": {
            "tree.csv": "node,parent,height\nall,,1\nanimals,all,0.8\ndogs,animals,0.2\n"
            "pug,dogs,0\ncollie,dogs,0\ncat,animals,0",
            "examples.csv": "word,object\nfep,pug",
            "ratings.csv": "first,second,similarity\npug,collie,8\npug,cat,4\ncollie,cat,3",
            "choices.csv": "examples,object,yes,trials\npug,pug,19,20\npug,collie,12,20\n"
            "pug,cat,3,20\npug collie,cat,5,20\npug collie,collie,19,20\npug cat,collie,17,20",
        },
    }.get(page, {})


def save(folder, files):
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
