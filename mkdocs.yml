site_name: nevidence
theme: readthedocs
markdown_extensions: [tables, pymdownx.superfences]
hooks: [scripts/api_reference.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_if_no_docstring: false
            docstring_options:
              {warnings: false, returns_multiple_items: false, returns_named_value: false}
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
  - Reference: [extending.md, speed.md, api.md]
