"""The HTML report and table exports."""
