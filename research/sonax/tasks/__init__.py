"""The table of tasks."""

import pkgutil
from typing import TYPE_CHECKING, Any

from sonax.config import Tree
from sonax.errors import InputError, unknown

if TYPE_CHECKING:
    from sonax.tasks.base import Task

TASKS = {
    "text_to_audio": "sonax.tasks.text_to_audio.task:TextToAudio",
    "joint_lm": "sonax.tasks.joint_lm.task:JointLm",
    "speech_to_text": "sonax.tasks.speech_to_text.task:SpeechToText",
}


def task_for(recipe: Tree) -> "Task[Any]":
    if "task" not in recipe:
        raise InputError(f"the recipe needs a `task`: one of {', '.join(TASKS)}")
    if str(recipe["task"]) not in TASKS:
        raise unknown("task", str(recipe["task"]), TASKS)
    return pkgutil.resolve_name(TASKS[recipe["task"]])(recipe)
