"""Grading a class: from a platform's download to marks, feedback and a filled-in gradebook.

Three kinds of process take part:

- the command (`classroom`) finds the notebooks, hands out jobs and writes the reports;
- a marker (`marker`), one a core, judges answers on its own simulator and runs no student's Python;
- a confined process (`inside`) runs one notebook's cells and offers its answers to the marker.
"""
