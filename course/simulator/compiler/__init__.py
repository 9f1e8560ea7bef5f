"""From source to a program: lower to basic blocks, infer types, and emit NumPy calls."""
