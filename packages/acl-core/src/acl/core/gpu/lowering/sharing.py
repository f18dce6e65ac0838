"""The reuse of buffers between launches."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..driver.launch import Launch, Slot


def share_buffers(launches: Sequence[Launch], kept: Collection[Slot]) -> dict[Slot, int]:
    """The number of each slot's buffer. Slots that are never alive together share one, except `kept`.

    Each new slot takes the smallest free buffer that fits, or else grows the largest. Launches that run on parts of
    the batch take turns, so all their slots are alive together.
    """
    owners = {slot: index for index, slot in enumerate(kept)}
    sizes = [slot.nbytes for slot in kept]
    last_use = {slot: launch for launch in launches for slot in launch.slots.values() if slot not in owners}
    free: list[int] = []
    spent: list[int] = []
    for launch in launches:
        if launch.abreast is None:
            free, spent = free + spent, []
        slots = [slot for slot in dict.fromkeys(launch.slots.values()) if slot.buffer is None]
        for slot in slots:
            if slot not in owners:
                if not free:
                    free.append(len(sizes))
                    sizes.append(0)
                index = min(free, key=lambda index: (sizes[index] < slot.nbytes, abs(sizes[index] - slot.nbytes)))
                free.remove(index)
                owners[slot], sizes[index] = index, max(sizes[index], slot.nbytes)
        spent += [owners[slot] for slot in slots if last_use.get(slot) is launch]
    return owners
