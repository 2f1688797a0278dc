"""The jobs that render dialogs' scenes and speak their paraphrases. Start at rendering.py or speech.py."""
