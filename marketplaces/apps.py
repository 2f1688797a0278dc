from django.apps import AppConfig


class MarketplacesConfig(AppConfig):
    name = "marketplaces"

    def ready(self) -> None:
        from crowd.marketplace import register_marketplace
        from crowd.models import Batch, Whitelist
        from crowd.sweeping import register_sweep_step
        from jobs.deletion import register_obstacles
        from jobs.registry import register_job_type
        from marketplaces.crowd_adapter import EntranceMarketplace
        from marketplaces.entrances import batch_obstacles, project_obstacles, whitelist_obstacles
        from marketplaces.prolific.approval import APPROVE
        from marketplaces.prolific.bonuses import PAY_BONUSES
        from marketplaces.prolific.groups import SYNC_GROUP, finish_group_removals
        from marketplaces.prolific.pausing import FOLLOW_BATCH, follow_work, retry_following
        from marketplaces.reconciliation import RECORD_REWARDS
        from marketplaces.visits import end_abandoned_visits
        from projects.models import Project

        register_marketplace(EntranceMarketplace())
        for job_type in (APPROVE, PAY_BONUSES, SYNC_GROUP, FOLLOW_BATCH, RECORD_REWARDS):
            register_job_type(job_type)
        register_sweep_step(end_abandoned_visits)
        register_sweep_step(finish_group_removals)
        register_sweep_step(retry_following)
        register_sweep_step(follow_work)
        register_obstacles(Batch, batch_obstacles)
        register_obstacles(Project, project_obstacles)
        register_obstacles(Whitelist, whitelist_obstacles)
