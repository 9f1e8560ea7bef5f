"""The tuned kernels that the lessons end on. Each module holds one, with its host function."""
