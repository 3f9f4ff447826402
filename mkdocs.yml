site_name: nevidence
theme: readthedocs
markdown_extensions: [tables, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_if_no_docstring: false
            docstring_options: {warnings: false}
nav:
  - index.md
  - tutorial.md
  - peers.md
  - Running:
      [simulating.md, sweeps.md, multiverse.md, fitting.md, learning.md, iterated.md, formats.md]
  - Associative learning: [models.md, corpora.md, conditioning.md, feedback.md]
  - Memory and categories: [categories.md, curves.md, retrieval.md]
  - Words and sounds: [segmentation.md, words.md, sounds.md, topics.md]
  - Networks and grammars: [networks.md, sequences.md, strings.md, grammars.md, languages.md]
  - extending.md
  - speed.md
  - api.md
