"""The dashboard, and the HTTP and WebSocket interface behind it."""
