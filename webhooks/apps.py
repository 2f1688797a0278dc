from django.apps import AppConfig


class WebhooksConfig(AppConfig):
    name = "webhooks"

    def ready(self) -> None:
        from crowd.privacy.withdrawal import register_withdrawal_listener
        from crowd.sweeping import register_sweep_step
        from crowd.workers.pausing import register_pause_listener
        from jobs.registry import register_end_listener
        from webhooks import delivery, events

        register_end_listener(events.record_job_end)
        register_pause_listener(events.record_pause)
        register_withdrawal_listener(events.record_withdrawal)
        register_sweep_step(events.record_finished_batches)
        register_sweep_step(events.prune_events)
        register_sweep_step(delivery.dispatch_events)
        register_sweep_step(delivery.start_senders)
