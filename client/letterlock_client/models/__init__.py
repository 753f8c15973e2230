"""The bodies that the HTTP API takes and gives."""

from letterlock_client.models.actions import *
from letterlock_client.models.asks import *
from letterlock_client.models.base import *
from letterlock_client.models.batches import *
from letterlock_client.models.calls import *
from letterlock_client.models.channels import *
from letterlock_client.models.connections import *
from letterlock_client.models.files import *
from letterlock_client.models.identity import *
from letterlock_client.models.links import *
from letterlock_client.models.manifests import *
from letterlock_client.models.messages import *
from letterlock_client.models.notifications import *
from letterlock_client.models.outcomes import *
from letterlock_client.models.oversight import *
from letterlock_client.models.people import *
from letterlock_client.models.problems import *
from letterlock_client.models.retention import *
from letterlock_client.models.schedules import *
from letterlock_client.models.steps import *
from letterlock_client.models.tasks import *
from letterlock_client.models.waits import *
from letterlock_client.models.webhooks import *
