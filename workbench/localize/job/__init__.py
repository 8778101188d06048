"""What a triage is asked to do: its arguments, trust, drivers and expectations."""
