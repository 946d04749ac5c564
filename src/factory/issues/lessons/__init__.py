"""Draws lessons from what maintainers did to pull requests, and keeps them for later prompts."""
