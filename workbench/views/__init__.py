"""Renders a triage as text, Markdown, JSON, a graph or an HTML report."""
