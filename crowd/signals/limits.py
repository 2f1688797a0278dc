# A worker is judged on this many of their latest answers, and again on the latest few, to notice a change.
WINDOW = 100
LATELY = 10
# With fewer answers, suspicion is held down.
ENOUGH_ANSWERS = 10
# The suspicion from which a worker is flagged, and that from which the pause rule acts by default.
ALARM = 0.5
HIGH = 0.9

# An answer with a relevance under the first counts against its writer, and under the second it is offered for review.
# Another prompt's answer is equally likely to get any score from 0 to 1.
POOR_FIT, OFF_TOPIC = 0.5, 0.25
