"""Draws masks, and reveals what is behind them."""
