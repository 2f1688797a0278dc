"""Real generated dialogs, read back from their files, for tests to spoil."""

import json
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from itertools import count

from simulator.dialogs.generator import DialogGenerator
from simulator.domains.loading import load_domain
from simulator.pipeline.writer import write_dialog
from simulator.render.camera import Camera
from simulator.shop import read_shop
from simulator.verification.dialog_under_test import DialogUnderTest
from simulator.verification.rendered_views import RenderedViews
from simulator.verification.report import VerificationReport
from simulator.verification.verify import check_dialog, read_poses

MOST_TRIED = 40


class Specimens(ExitStack):
    """Makes dialogs as they are needed, and draws no pose twice."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._simulations, self._cases, self._shops = {}, {}, {}

    def case(self, index, domain="fashion"):
        if (domain, index) not in self._cases:
            self._cases[domain, index] = self._make(domain, index)
        case = self._cases[domain, index]
        return replace(case, dialog=deepcopy(case.dialog), poses=list(case.poses), report=VerificationReport())

    def check(self, case):
        check_dialog(case, self.folder)
        return case.report

    def spoil(self, fault):
        """Plants a fault in the first dialog that has a place for it. Returns the dialog and the turn at fault."""
        for index in count():
            assert index < MOST_TRIED, "no dialog has a place for this fault"
            case = self.case(index)
            try:
                return case, fault(case)
            except StopIteration:
                continue

    def _make(self, domain, index):
        if domain not in self._simulations:
            self._simulations[domain] = DialogGenerator(load_domain(domain), seed=1)
        dialog = json.loads(json.dumps(write_dialog(self.folder, self._simulations[domain].dialog(index))))
        if dialog["shop"] not in self._shops:
            shop = read_shop(self.folder / dialog["shop"])
            self._shops[dialog["shop"]] = shop, RenderedViews(self.enter_context(Camera(shop)))
        shop, views = self._shops[dialog["shop"]]
        return DialogUnderTest(
            dialog, shop, read_poses(self.folder / dialog["media"]["poses"]), views, VerificationReport()
        )
