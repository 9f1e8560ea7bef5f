"""The course's exercises, one module a lesson: see docs/writing-exercises.md."""
