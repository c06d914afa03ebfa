"""The table of tasks."""

from typing import TYPE_CHECKING, Any

from sonax import parts
from sonax.errors import InputError

if TYPE_CHECKING:
    from sonax.config import Tree
    from sonax.tasks.base import Task

TASKS = {
    "text_to_audio": "sonax.tasks.text_to_audio.task:TextToAudio",
    "joint_lm": "sonax.tasks.joint_lm.task:JointLm",
    "speech_to_text": "sonax.tasks.speech_to_text.task:SpeechToText",
    "csm": "sonax.tasks.csm.task:CsmTask",
}


def task_class(recipe: "Tree") -> type["Task[Any]"]:
    if "task" not in recipe:
        raise InputError(f"the recipe needs a `task`: one of {', '.join(TASKS)}, or package.module:Name")
    return parts.resolve("task", str(recipe["task"]), TASKS)


def task_for(recipe: "Tree", *stored: Any) -> "Task[Any]":
    return task_class(recipe)(recipe, *stored)
