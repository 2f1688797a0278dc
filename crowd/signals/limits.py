# A worker is judged on this many of their latest answers, and again on the latest few, to notice a change.
WINDOW = 100
LATELY = 10
# With fewer answers, suspicion is held down.
ENOUGH_ANSWERS = 10
# The suspicion from which a worker is flagged, and that from which the pause rule acts by default.
ALARM = 0.5
HIGH = 0.9
