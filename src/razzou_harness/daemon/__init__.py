"""Carries out the core's commands as concurrent tasks."""
