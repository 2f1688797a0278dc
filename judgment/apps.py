from django.apps import AppConfig


class JudgmentConfig(AppConfig):
    name = "judgment"
