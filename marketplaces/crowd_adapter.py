"""This app's implementation of `crowd.marketplace.Marketplace`."""

from collections.abc import Collection

from crowd.marketplace import Marketplace
from marketplaces import entrances, payment_details, rewards
from marketplaces.prolific import participants, pausing


class EntranceMarketplace(Marketplace):
    id_column = "prolific_id"
    ids_of = staticmethod(participants.participant_ids_of)
    worker_for = staticmethod(participants.worker_for_participant)
    payment_details_of = staticmethod(payment_details.payment_details_of)
    given_names = staticmethod(payment_details.replies_as_names)
    admits_newcomers = staticmethod(entrances.has_open_entrance)
    follow_batch = staticmethod(pausing.follow_batch)
    has_rewards = staticmethod(entrances.has_rewards)
    awaited_rewards = staticmethod(rewards.rewards_of_finished_visits)
    fixed_rewards = staticmethod(rewards.fixed_rewards)
    reserved_entries = staticmethod(rewards.reserved_entries)
    held_entries = staticmethod(rewards.held_carried_entries)

    def erase_workers(self, worker_ids: Collection[int]) -> None:
        payment_details.erase_payment_details(worker_ids)
        participants.erase_prolific_ids(worker_ids)
