/** This module raises the browser's notifications, which each person turns on in each browser. */

import { storage } from "./api.js";
import { storageKey } from "../common/page.js";
import { guarded, toast } from "./controls.js";
import { iconButton } from "../common/dom.js";
import { words } from "./library-strings.js";

/** A tab holds a notification's lock this long, by when every other tab has had the same event. */
const CLAIM_MS = 120_000;

/**
 * This tab's notifications are keyed by the id of their show or pick.
 * @type {Map<string, Notification>}
 */
const raised = new Map();
const isPossible = isSecureContext && "Notification" in window && "locks" in navigator;

/** @param {string} user */
const keyOf = (user) => storageKey(`notify:${user}`);

/** @param {string} user */
const isOn = (user) => isPossible && storage[keyOf(user)] && Notification.permission === "granted";

/** @param {string} user @param {AbortSignal} signal */
export function createBell(user, signal) {
  const toggle = async () => {
    if (isOn(user)) delete storage[keyOf(user)];
    else if (!isPossible) return toast(words.cannotNotify);
    else if ((await Notification.requestPermission()) === "granted") storage[keyOf(user)] = "on";
    else return toast(words.notificationsBlocked);
    display();
    toast(isOn(user) ? words.notificationsOn : words.notificationsOff);
  };
  const bell = iconButton("bell", words.notifications, guarded(toggle));
  const display = () => (bell.ariaPressed = String(Boolean(isOn(user))));
  addEventListener("storage", display, { signal });
  addEventListener("focus", display, { signal });
  display();
  return bell;
}

/**
 * Raise a notification, unless another tab does: the first to take the lock on its id raises it.
 * @param {string} user
 * @param {{id: string, title: string, body: string, onClick: () => void}} news
 */
export function notify(user, { id, title, body, onClick }) {
  if (!isOn(user)) return;
  navigator.locks.request(storageKey(`notified:${id}`), { ifAvailable: true }, async (lock) => {
    if (!lock) return;
    try {
      const notification = new Notification(title, {
        body,
        tag: id,
        icon: "static/common/icon.svg",
      });
      raised.set(id, notification);
      notification.onclose = () => raised.delete(id);
      notification.onclick = () => {
        withdraw(id);
        onClick();
      };
    } catch {
      // Browsers on Android grant the permission, but raise them only from a service worker.
      delete storage[keyOf(user)];
      toast(words.cannotNotify);
    }
    await new Promise((resolve) => setTimeout(resolve, CLAIM_MS));
  });
}

/** Take back a notification that is out of date. @param {string} id */
export function withdraw(id) {
  raised.get(id)?.close();
  raised.delete(id);
}
