"""The published forecast of realised volatility: three models, their weights and a band."""
