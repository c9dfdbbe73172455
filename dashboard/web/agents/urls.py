from django.urls import path

from dashboard.web.agents import views

urlpatterns = [
    path("agents/", views.list_agents, name="agents"),
    path("agents/new/", views.create_agent, name="new_agent"),
    path("agents/starter-team/", views.create_team, name="starter_team"),
    path("agents/<id:agent_id>/", views.show_agent, name="agent"),
]
