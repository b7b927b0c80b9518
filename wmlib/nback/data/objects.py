"""The built-in 3-D objects: four categories, each with four body plans.

A body plan yields the parts of an object. It passes its main proportions through
`vary`, which changes each a little, so that no two objects have the same shape.
Objects face along x, y runs from side to side, and z is up.
"""

import colorsys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from wmlib.nback.data.render import Mesh
from wmlib.nback.data.solids import blade, box, loft, rectangle, rod, turned

Parts = Iterator[tuple[str, np.ndarray]]  # each is a material and its triangles
Colour = tuple[float, float, float]
Vary = Callable[[float], float]
_SIDES = (-1, 1)
_COLOURS = {
    "trim": (0.9, 0.9, 0.88),
    "glass": (0.35, 0.45, 0.55),
    "rubber": (0.3, 0.3, 0.3),
}


def build_object(
    category: str,
    number: int,
    seed: int,
    paint: Colour | None = None,
    variety: tuple[float, float] = (0.87, 1.15),
) -> Mesh:
    """One object of a category. The numbers take the body plans in turn.

    Its proportions are scaled by factors within `variety`. By default its number
    decides its `paint`.
    """
    rng = np.random.default_rng([seed, CATEGORIES.index(category), number])

    def vary(proportion: float) -> float:
        return proportion * rng.uniform(*variety)

    plans = _BODY_PLANS[category]
    plan = plans[number % len(plans)]
    palette = _COLOURS | {"paint": paint or _paint(number)}
    triangles, colours = [], []
    for material, solid in plan(vary):
        triangles.append(solid)
        colours.append(np.tile(palette[material], (len(solid), 1)))
    return Mesh(np.concatenate(triangles), np.concatenate(colours))


def _paint(number: int) -> Colour:
    """The same in every category, so colour alone names no identity or category."""
    hue = (0.06 + 0.53 * number + 0.2 * (number // 2)) % 1
    return colorsys.hsv_to_rgb(hue, 0.55, 0.95)


def repainted_object(category: str, number: int, seed: int, view: int) -> Mesh:
    """An object whose paint is drawn afresh for each view, so that it tells nothing.

    Only their shapes tell these objects apart, so those differ more.
    """
    rng = np.random.default_rng([seed, CATEGORIES.index(category), number, 1 + view])
    paint = colorsys.hsv_to_rgb(rng.random(), 0.55, 0.95)
    return build_object(category, number, seed, paint, variety=(0.7, 1.3))


# Aeroplanes


@dataclass(frozen=True)
class _Aeroplane:
    half_length: float
    outline: tuple[float, ...]  # the body's girth from tail to nose
    wing_length: float
    wing_heights: tuple[float, ...]
    sweep: float  # how far a wing's tip lies behind its root
    root_chord: float
    tip_chord: float = 0.16


_AIRLINER = _Aeroplane(
    half_length=1.0,
    outline=(0.2, 0.7, 1, 1, 1, 1, 1, 0.9, 0.2),
    wing_length=1.0,
    wing_heights=(-0.05,),
    sweep=0.55,
    root_chord=0.5,
)
_BIPLANE = _Aeroplane(
    half_length=0.7,
    outline=(0.3, 0.6, 0.9, 1.2, 1.2),
    wing_length=0.85,
    wing_heights=(-0.12, 0.3),
    sweep=0.02,
    root_chord=0.36,
    tip_chord=0.33,
)
_DELTA_WING = _Aeroplane(
    half_length=1.0,
    outline=(0.8, 1, 1, 0.8, 0),
    wing_length=0.7,
    wing_heights=(0.0,),
    sweep=1.15,
    root_chord=1.3,
)
_TWIN_PROPELLER = _Aeroplane(
    half_length=0.8,
    outline=(0.3, 1, 1.4, 0.6),
    wing_length=1.05,
    wing_heights=(0.14,),
    sweep=0.08,
    root_chord=0.36,
)


def _aeroplane(plan: _Aeroplane, vary: Vary) -> Parts:
    nose = vary(plan.half_length)
    girth = vary(0.15)
    wing_length = vary(plan.wing_length)
    fin_height = vary(0.48)
    sweep = vary(plan.sweep)
    root_chord = vary(plan.root_chord)
    tail = -nose

    radii = [girth * share for share in plan.outline]
    yield "paint", turned((tail, 0, 0), (nose, 0, 0), radii)  # body
    canopy_back = (0.2 * nose, 0, 0.8 * girth)
    canopy_front = (0.7 * nose, 0, 0.6 * girth)
    yield "glass", turned(canopy_back, canopy_front, [0.02, 0.09, 0.1, 0.03])
    fin_tip = (tail + 0.15, 0, fin_height)
    yield "trim", blade((tail + 0.4, 0, 0), fin_tip, 0.38, 0.17)

    for side in _SIDES:
        for height in plan.wing_heights:
            wing_tip = (0.4 - sweep, side * wing_length, height + 0.04)
            yield "paint", blade((0.4, 0, height), wing_tip, root_chord, plan.tip_chord)
        if plan is not _DELTA_WING:
            tailplane_tip = (tail + 0.15, side * 0.38, 0.05)
            yield "paint", blade((tail + 0.3, 0, 0.03), tailplane_tip, 0.28, 0.15)
        if plan is _AIRLINER:
            yield from _jet_engine(y=side * 0.4)
        if plan is _BIPLANE:
            yield from _strut_and_wheel(side)
        if plan is _TWIN_PROPELLER:
            yield from _engine_with_propeller(y=side * 0.45)
    if plan is _BIPLANE:
        yield "trim", box((nose + 0.02, 0, 0), (0.03, 0.6, 0.07))  # propeller


def _jet_engine(y: float) -> Parts:
    yield "trim", turned((0.0, y, -0.14), (0.35, y, -0.14), [0.06, 0.09, 0.085])


def _strut_and_wheel(side: int) -> Parts:
    yield "trim", rod((0.22, side * 0.6, -0.1), (0.22, side * 0.6, 0.33), 0.02, sides=6)
    yield "rubber", rod((0.3, side * 0.16, -0.27), (0.3, side * 0.23, -0.27), 0.1)


def _engine_with_propeller(y: float) -> Parts:
    yield "trim", turned((0.1, y, 0.1), (0.58, y, 0.1), [0.04, 0.09, 0.07])
    yield "trim", box((0.6, y, 0.1), (0.02, 0.06, 0.5))


# Cars


@dataclass(frozen=True)
class _Car:
    waist: float  # the height at which the windows start
    wheel: float  # its radius
    back: float  # where the cabin starts, on a body that runs from -1 to 1
    front: float  # and where it ends
    windows: float  # their height
    rake: float  # how far they lean in


_SALOON = _Car(waist=0.3, wheel=0.18, back=-0.65, front=0.5, windows=0.27, rake=0.24)
_PICKUP = _Car(waist=0.42, wheel=0.27, back=-0.1, front=0.55, windows=0.33, rake=0.08)
_VAN = _Car(waist=0.45, wheel=0.19, back=-0.85, front=0.78, windows=0.42, rake=0.07)
_RACER = _Car(waist=0.2, wheel=0.2, back=-0.45, front=0.3, windows=0.18, rake=0.22)


def _car(plan: _Car, vary: Vary) -> Parts:
    half_width = vary(0.42)
    waist = vary(plan.waist)
    wheel = vary(plan.wheel)
    back = vary(plan.back)
    front = vary(plan.front)
    height = waist + vary(plan.windows)
    rake = vary(plan.rake)

    floor = rectangle(-1, 1, half_width, z=0)
    flanks = rectangle(-1, 1, half_width, z=0.6 * waist)
    bonnet = rectangle(-0.98, 0.9, half_width - 0.03, z=waist)
    yield "paint", loft(floor, flanks, bonnet)
    sills = rectangle(back, front, half_width - 0.05, z=waist)
    roof = rectangle(back + rake, front - rake, 0.8 * half_width, z=height)
    yield "glass", loft(sills, roof)
    yield "paint", loft(roof, np.add(roof, (0, 0, 0.04)))

    for side in _SIDES:
        headlamp = (1, side * 0.65 * half_width, 0.4 * waist)
        yield "trim", box(headlamp, (0.03, 0.16, 0.08))
        for axle in (-0.6, 0.6):
            yield from _wheel(axle, side, half_width, wheel)
        if plan is _PICKUP:
            side_board = (-0.55, side * (half_width - 0.06), waist + 0.06)
            yield "paint", box(side_board, (0.86, 0.05, 0.12))
        if plan is _RACER:
            spoiler_post = (-0.88, side * 0.25, waist + 0.08)
            yield "trim", box(spoiler_post, (0.08, 0.03, 0.18))
    if plan is _PICKUP:
        load_bed = (-0.55, 0, waist)
        yield "rubber", box(load_bed, (0.8, 2 * half_width - 0.17, 0.02))
    if plan is _RACER:
        spoiler = (-0.9, 0, waist + 0.18)
        yield "trim", box(spoiler, (0.22, 2 * half_width, 0.03))


def _wheel(axle: float, side: int, half_width: float, radius: float) -> Parts:
    def outside_by(distance: float) -> tuple[float, float, float]:
        return axle, side * (half_width + distance), 0

    yield "rubber", rod(outside_by(-0.12), outside_by(0.04), radius)  # tyre
    yield "trim", rod(outside_by(0), outside_by(0.05), 0.55 * radius)  # hub


# Chairs. The seat is at z = 0, and reaches `half` from its middle each way.


def _ladder_back_chair(vary: Vary) -> Parts:
    half = vary(0.42)
    back_height = vary(0.95)
    leg_length = vary(0.8)

    yield "paint", box((0, 0, 0), (2 * half, 2 * half, 0.1))  # seat
    corner = half - 0.05
    yield from _four_legs(corner, corner, leg_length, radius=0.055)
    for side in _SIDES:
        post = (-corner, side * corner, back_height / 2)
        yield "paint", box(post, (0.09, 0.09, back_height))
    for share in (0.35, 0.63, 0.92):
        rung = (-corner, 0, share * back_height)
        yield "trim", box(rung, (0.05, 2 * half - 0.1, 0.13))


def _armchair(vary: Vary) -> Parts:
    half = vary(0.42)
    back_height = vary(0.7)
    leg_length = vary(0.45)

    yield "trim", box((0, 0, 0), (2 * half, 2 * half, 0.28))  # cushion
    back = (-half, 0, back_height / 2 - 0.07)
    yield "paint", box(back, (0.2, 2 * half + 0.1, back_height + 0.16))
    yield from _four_legs(half - 0.03, half, leg_length, radius=0.05)
    for side in _SIDES:
        arm = (0.02, side * (half + 0.06), 0.1)
        yield "paint", box(arm, (2 * half, 0.17, 0.5))


def _office_chair(vary: Vary) -> Parts:
    half = vary(0.42)
    back_height = vary(0.85)
    floor = -vary(0.7)

    yield "paint", turned((0, 0, -0.06), (0, 0, 0.08), [half, 1.1 * half, half])  # seat
    back = (-half, 0, 0.65 * back_height)
    yield "paint", box(back, (0.12, 1.7 * half, 0.7 * back_height))
    yield "trim", rod((-half, 0, 0), (-half, 0, 0.4 * back_height), 0.05)  # its post
    yield "trim", rod((0, 0, 0), (0, 0, floor), 0.06)  # column
    for angle in np.arange(5) * 0.4 * np.pi:
        foot = (0.5 * np.cos(angle), 0.5 * np.sin(angle), floor)
        yield "trim", rod((0, 0, floor + 0.1), foot, 0.045, sides=8)


def _spindle_back_chair(vary: Vary) -> Parts:
    half = vary(0.42)
    back_height = vary(0.7)
    leg_length = vary(0.75)

    yield "trim", rod((0, 0, -0.04), (0, 0, 0.04), 1.1 * half)  # seat
    yield from _four_legs(0.6 * half, 0.6 * half, leg_length, radius=0.045, splay=1.7)
    rail = (-1.1 * half, 0, back_height)
    yield "paint", box(rail, (0.08, 2 * half, 0.16))
    for y in np.linspace(-0.8, 0.8, 5) * half:
        on_seat = (-0.8 * half, 0.7 * y, 0)
        on_rail = (-1.1 * half, y, back_height)
        yield "paint", rod(on_seat, on_rail, 0.03, sides=8)  # spindle


def _four_legs(
    x: float, y: float, length: float, radius: float, splay: float = 1
) -> Parts:
    """Legs from `(±x, ±y, 0)` down to feet that are `splay` times as far apart."""
    for end in _SIDES:
        for side in _SIDES:
            top = (end * x, side * y, 0)
            foot = (end * x * splay, side * y * splay, -length)
            yield "paint", rod(top, foot, radius, sides=8)


# Tables. The top is at z = 0.


def _table_size(vary: Vary, height: float) -> tuple[float, float, float]:
    """Half of the length, half of the width, and the height."""
    return vary(0.85), vary(0.52), vary(height)


def _table_top(half_length: float, half_width: float) -> np.ndarray:
    return box((0, 0, 0), (2 * half_length, 2 * half_width, 0.09))


def _dining_table(vary: Vary) -> Parts:
    half_length, half_width, height = _table_size(vary, height=0.85)
    yield "paint", _table_top(half_length, half_width)
    frame_size = (2 * half_length - 0.2, 2 * half_width - 0.2, 0.14)
    yield "trim", box((0, 0, -0.11), frame_size)
    yield from _four_legs(half_length - 0.12, half_width - 0.12, height, radius=0.065)


def _pedestal_table(vary: Vary) -> Parts:
    half_length, _, height = _table_size(vary, height=0.95)
    yield "paint", rod((0, 0, -0.04), (0, 0, 0.04), 0.85 * half_length, sides=32)
    pedestal_radii = [0.16, 0.08, 0.13, 0.07, 0.1, 0.42]
    yield "trim", turned((0, 0, 0), (0, 0, -height), pedestal_radii)


def _desk(vary: Vary) -> Parts:
    half_length, half_width, height = _table_size(vary, height=0.85)
    yield "paint", _table_top(half_length, half_width)
    drawers = (0.6 * half_length, 0, -height / 2)
    yield "trim", box(drawers, (0.65 * half_length, 1.8 * half_width, height))
    end_panel = (-0.9 * half_length, 0, -height / 2)
    yield "paint", box(end_panel, (0.07, 1.8 * half_width, height))


def _coffee_table(vary: Vary) -> Parts:
    half_length, half_width, height = _table_size(vary, height=0.5)
    yield "paint", _table_top(half_length, half_width)
    shelf = (0, 0, -0.6 * height)
    yield "trim", box(shelf, (1.8 * half_length, 1.7 * half_width, 0.05))
    x, y = half_length - 0.12, half_width - 0.1
    yield from _four_legs(x, y, height, radius=0.045, splay=1.15)


_BODY_PLANS: dict[str, list[Callable[[Vary], Parts]]] = {
    "aeroplane": [
        partial(_aeroplane, plan)
        for plan in (_AIRLINER, _BIPLANE, _DELTA_WING, _TWIN_PROPELLER)
    ],
    "car": [partial(_car, plan) for plan in (_SALOON, _PICKUP, _VAN, _RACER)],
    "chair": [_ladder_back_chair, _armchair, _office_chair, _spindle_back_chair],
    "table": [_dining_table, _pedestal_table, _desk, _coffee_table],
}
CATEGORIES = tuple(_BODY_PLANS)
