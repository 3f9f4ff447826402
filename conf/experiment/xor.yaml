# Logic gates, and which learners and representations solve XOR.
name: xor
