# Kodner's point: poor models pass a test on the top 25 strings, and fail stricter ones.
name: formal_languages
sizes: [10, 100, 1000]
