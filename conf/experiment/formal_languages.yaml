# Kodner's point: a trigram looks successful on the top 25 strings, and stricter measures expose it.
name: formal_languages
sizes: [10, 100, 1000]
