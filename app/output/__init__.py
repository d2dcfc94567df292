"""Writing results: masks, the report and the exports."""
