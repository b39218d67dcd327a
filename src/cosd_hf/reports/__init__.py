"""What a researcher publishes: scores, explanations and shares."""
