"""The shapes of the workers' routes, for the API docs. The routes build their replies directly, to save time."""

from rest_framework import serializers

from crowd.work.outcomes import Reason


class ClaimSerializer(serializers.Serializer[None]):
    lease = serializers.IntegerField(allow_null=True)
    answered = serializers.IntegerField(help_text="The worker's answers in this batch so far.")
    item = serializers.DictField(required=False, help_text="`id`, and what the task kind shows.")
    expires_at = serializers.DateTimeField(required=False)
    seconds_left = serializers.FloatField(required=False)
    draft = serializers.DictField(required=False, allow_null=True)
    rate = serializers.IntegerField(required=False, help_text="What this item's answer earns, in minor units.")
    returned = serializers.DictField(
        required=False, help_text="For a revision: the reviewer's `feedback` and `comments`."
    )
    reason = serializers.ChoiceField([reason.value for reason in Reason], required=False, help_text="With no lease.")
    detail = serializers.CharField(required=False, help_text="The reason in words, following Accept-Language.")
    retry_at = serializers.DateTimeField(required=False, help_text="The next instalment, or the end of the day.")
    retry_seconds = serializers.FloatField(required=False, help_text="From now until `retry_at`.")


class NextSerializer(serializers.Serializer[None]):
    next = serializers.BooleanField(required=False, help_text="Claim the next item in the same request.")


class TypingSerializer(serializers.Serializer[None]):
    typed = serializers.IntegerField(min_value=0)
    pasted = serializers.IntegerField(min_value=0)


class FlagSerializer(NextSerializer):
    reason = serializers.CharField(max_length=500)


class SubmitSerializer(NextSerializer):
    answer = serializers.DictField(
        help_text="An utterance's `text`; `verbal` and `non_verbal`; or a paraphrase's `turns`."
    )
    typing = TypingSerializer(required=False, help_text="Counts of characters.")


class CheckSerializer(serializers.Serializer[None]):
    answer = serializers.DictField(write_only=True)
    findings = serializers.ListField(
        child=serializers.DictField(), read_only=True, help_text="Each has `turn`, `level`, `code` and `message`."
    )


class SkippedSerializer(serializers.Serializer[None]):
    next = ClaimSerializer(required=False)


class ReceiptSerializer(SkippedSerializer):
    id = serializers.IntegerField()
    duplicate = serializers.BooleanField(help_text="This same answer was submitted before.")


class DraftSerializer(serializers.Serializer[None]):
    draft = serializers.DictField(write_only=True)
    seconds_left = serializers.FloatField(read_only=True)


class TermsSerializer(serializers.Serializer[None]):
    answered = serializers.IntegerField()
    rate = serializers.IntegerField(help_text="What a newly claimed item earns, in minor units.")
    currency = serializers.CharField()
    earned = serializers.IntegerField(help_text="In this batch.")
    allowed = serializers.IntegerField(allow_null=True, help_text="How many more answers the caps leave room for.")
    quota = serializers.IntegerField(allow_null=True, help_text="A marketplace visit ends when `answered` reaches it.")
    minutes_a_day = serializers.IntegerField(allow_null=True)


class WorkerProgressSerializer(serializers.Serializer[None]):
    answered = serializers.IntegerField()
    left = serializers.IntegerField(help_text="Items that the worker could still be offered.")
    at_least = serializers.BooleanField(help_text="Counting stopped at `left`.")
    terms = TermsSerializer(required=False)
