"""What a replay's report and the diary share: listings, the page and strips of pictures."""
