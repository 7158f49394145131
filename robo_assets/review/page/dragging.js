// Dragging along a track, by mouse or by finger. A finger that scrolls the page drags nothing.
const SLOP_PIXELS = 10;
const MOUSE_SLOP_PIXELS = 3; // a click on a handle that slips is no drag

// `onmove` is told where the pointer is across `track`, from 0 to 1. `onend` is told how it ended:
// "mouse", "touch" or "cancelled". Where `element` is the track itself, a click or a tap counts too.
export function dragging(element, track, onmove, onend = () => {}) {
  element.addEventListener("pointerdown", (down) => {
    if (down.button) return;
    down.stopPropagation();
    const isTouch = down.pointerType === "touch";
    let hasBegun = false;
    const move = ({ clientX }) => {
      const { left, width } = track.getBoundingClientRect();
      hasBegun = true;
      onmove(Math.max(0, Math.min(1, (clientX - left) / width)));
    };
    const offsets = (event) => [Math.abs(event.clientX - down.clientX), Math.abs(event.clientY - down.clientY)];
    const end = (how) => {
      element.onpointermove = element.onpointerup = element.onlostpointercapture = null;
      if (hasBegun) onend(how);
    };
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (event) => {
      const [across, along] = offsets(event);
      if (hasBegun || (isTouch ? across > SLOP_PIXELS && across > 2 * along : across > MOUSE_SLOP_PIXELS)) move(event);
    };
    element.onpointerup = (event) => {
      if (!hasBegun && element === track && Math.max(...offsets(event)) <= SLOP_PIXELS) move(event);
      end(isTouch ? "touch" : "mouse");
    };
    element.onlostpointercapture = ({ target }) => target === element && end("cancelled");
    if (element === track && !isTouch) move(down);
  });
}
