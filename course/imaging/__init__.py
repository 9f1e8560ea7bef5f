"""Grey pictures: the course's photographs, and reading and writing files."""

from course.imaging.album import PHOTOS, photo

__all__ = ["PHOTOS", "photo"]
