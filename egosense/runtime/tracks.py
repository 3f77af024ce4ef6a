"""People do several things at once. Names on one track exclude each other, and no others."""

BODY, PLACE, SOUND, TASK = "body", "place", "sound", "task"
# In the order in which they are shown. The user's own follow.
BUILT_IN_TRACKS = (TASK, BODY, PLACE, SOUND)
# An activity that usually goes on for this long is as lasting as any.
LONG_SECONDS = 300.0
