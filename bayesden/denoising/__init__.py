"""A stream and a recipe in; clean blocks and the gains applied out."""
