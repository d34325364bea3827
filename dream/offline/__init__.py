"""The engine that needs no model: it quotes instead of inventing."""
