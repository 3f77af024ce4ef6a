"""What happened: the store, and the diary, search, review and backtest that read it."""
