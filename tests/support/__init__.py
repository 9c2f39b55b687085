"""Servers, databases and a runner for the end-to-end tests."""
