# A worker is judged on this many of their latest answers, and again on the latest few, to notice a change.
WINDOW = 100
LATELY = 20
# With fewer answers, suspicion is held down in proportion.
ENOUGH_ANSWERS = 10
# The suspicion that the console calls high, and the pause rule's default.
ALARM = 0.9
