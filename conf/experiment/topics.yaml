# A topic model on bars and on news, and word association without the triangle inequality.
name: topics
