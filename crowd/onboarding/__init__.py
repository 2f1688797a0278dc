"""What comes before a worker's first item: the consent form, then examples and a check. Start at `consent_form.py`."""
