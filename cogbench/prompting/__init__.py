"""From templates and profiles to the messages that a model is sent."""
