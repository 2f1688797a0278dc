"""Dialog simulation: agendas become flows, flows goals, and goals utterances. Start at generator.py."""
