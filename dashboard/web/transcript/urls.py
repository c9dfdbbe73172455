from django.urls import path

from dashboard.web.summary import views as summary
from dashboard.web.transcript import body_views, inspector, raw_event, timeline, views

urlpatterns = [
    path("sessions/<id:session_id>/", views.show, name="session"),
    path("sessions/<id:session_id>/threads/<id:thread_id>/", views.show, name="thread"),
    path("sessions/<id:session_id>/events/<id:event_id>/", raw_event.show, name="event"),
    path("sessions/<id:session_id>/timeline/", timeline.show, name="timeline"),
    path("sessions/<id:session_id>/timeline/detail/", timeline.detail, name="timeline-detail"),
    path("sessions/<id:session_id>/summary/", summary.show, name="summary"),
    path("sessions/<id:session_id>/summary/diffs/<int:number>/", summary.show_diffs, name="summary_diffs"),
    path("sessions/<id:session_id>/first-error/", views.open_first_error, name="first_error"),
    *(
        path(f"sessions/<id:session_id>/inspector/{tab}/", inspector.show, {"tab": tab}, name=f"inspect-{tab}")
        for tab in inspector.TABS
    ),
    path("sessions/<id:session_id>/files/<id:file_id>/", inspector.download, name="download"),
    path("bodies/<int:number>/", body_views.show_body, name="body"),
    path("bodies/<int:number>/images/<int:index>/", body_views.show_image, name="image"),
]
