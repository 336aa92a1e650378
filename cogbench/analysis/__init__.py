"""Statistics on surveys and stored Predictions. Nothing here loads a model or draws."""
