"""The FastAPI application."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from app.access.audit import router as audit
from app.access.guard import Guard, add_sign_in, describe_access
from app.access.keyring import Keyring
from app.background import background_work
from app.cleanup.housekeeping import housekeeping
from app.cleanup.routes import router as deletions
from app.core.context import Context
from app.core.outage import failing_fast
from app.core.spot_checks import SpotChecks
from app.dashboard.routes import add_dashboard
from app.datasets.routes import router as datasets
from app.health.metrics import Metrics, ObservedRequests
from app.health.routes import router as health
from app.http.bodies import BodyLimits
from app.http.dependencies import check_address, refuse_ignored_query
from app.http.lane import Lane
from app.http.problems import ProblemDocument, add_body_errors, add_schemas, documented, handle_errors
from app.http.shared_reads import SharedReads
from app.jobs.events import OpenStreams
from app.jobs.routes import router as jobs
from app.jobs.thresholds import router as thresholds
from app.jobs.worker_routes import router as workers
from app.keys.routes import router as keys
from app.models.alias_routes import router as aliases
from app.models.cache import KnownReferences
from app.models.metric_routes import router as metric_scales
from app.models.preview import router as previews
from app.models.routes import router as models
from app.models.schemas import PredictRequest
from app.models.scoring_routes import router as scoring
from app.monitoring.checks import checking
from app.monitoring.recorder import Recorder
from app.monitoring.routes import router as monitoring
from app.monitoring.schemas import LabelsRequest
from app.schedules.routes import router as schedules
from app.sources.routes import router as sources
from app.studies.routes import router as studies
from app.webhooks.delivery import delivering
from app.webhooks.routes import router as webhooks
from gpu_core.api.training import warm_up_planning, warm_up_prediction


def create_app(context: Context) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        warm_up_planning()
        warm_up_prediction()
        gc.freeze()  # A full collection of all that is loaded would stall every request for a quarter of a second.
        with (
            app.state.lane.started(),
            failing_fast(context.database),
            closing(context.shared(SpotChecks)),
            context.shared(KnownReferences).refreshing(),
            app.state.keyring.kept_fresh(),
            background_work(context),
            delivering(context),
            housekeeping(context),
            checking(context),
            app.state.recorder.running(),
        ):
            yield

    app: FastAPI = FastAPIOffline(
        title="Boostyard",
        summary="Upload a table, train gradient-boosted trees on it, and predict.",
        version="1",
        lifespan=lifespan,
        redoc_url=None,
    )
    app.state.context = context
    app.state.keyring = Keyring(context)
    app.state.lane = Lane(context)
    app.state.recorder = Recorder(context)
    app.state.reads = SharedReads(context)
    app.state.streams = OpenStreams(context.settings)
    app.state.metrics = Metrics(context)
    app.add_middleware(BodyLimits, limits=context.settings)
    app.add_middleware(Guard, keyring=app.state.keyring)  # Added later, so it runs first.
    handle_errors(app)
    guards = [Depends(check_address), Depends(refuse_ignored_query)]
    for router in (
        scoring,
        datasets,
        jobs,
        studies,
        models,
        metric_scales,
        thresholds,
        previews,
        deletions,
        aliases,
        monitoring,
        schedules,
        sources,
        webhooks,
        workers,
        keys,
        audit,
    ):
        app.include_router(router, prefix="/v1", dependencies=guards, responses=documented(404, 422, 503, 507))
    app.include_router(health)
    add_dashboard(app)
    add_sign_in(app)
    add_schemas(app, ProblemDocument, PredictRequest, LabelsRequest)
    add_body_errors(app)
    describe_access(app)
    # Last, and not by `add_middleware`, which would put it inside the layer that answers 500.
    app.middleware_stack = ObservedRequests(app.build_middleware_stack(), app.state.metrics)
    return app
