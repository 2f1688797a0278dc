"""Which staff role a REST route needs."""

from typing import Any

from rest_framework import permissions
from rest_framework.request import Request

from projects.models import Staff


class IsStaff(permissions.BasePermission):
    message = "This route is for staff."

    def has_permission(self, request: Request, view: Any) -> bool:
        return isinstance(request.user, Staff)


class IsAdmin(permissions.BasePermission):
    message = "This needs the admin role."

    def has_permission(self, request: Request, view: Any) -> bool:
        return isinstance(request.user, Staff) and request.user.is_admin


class AdminWritesStaffReads(IsAdmin):
    def has_permission(self, request: Request, view: Any) -> bool:
        if request.method in permissions.SAFE_METHODS:
            return isinstance(request.user, Staff)
        return super().has_permission(request, view)
