"""Running a program: each instruction once for all the active lanes of a batch of blocks."""
