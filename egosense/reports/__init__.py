"""What a replay's report and the diary share: listings, and the page."""
