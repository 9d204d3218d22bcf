import { storeKey } from "../../key.js";
import { redraw } from "../address.js";
import { request } from "../api.js";
import { failure, field, h, onSubmit, show } from "../dom.js";

/** `refusal` is the error that ended the last sign-in, if one did. */
export function signInPage(refusal) {
  const alert = h("div", null, refusal && failure(refusal));

  async function signIn(form) {
    const key = form.get("key").trim();
    try {
      await request("{ viewer { name } }", {}, null, key);
    } catch (error) {
      show(alert, failure(error));
      return;
    }
    storeKey(key, form.has("lasting"));
    redraw();
  }

  const input = h("input", {
    name: "key",
    type: "password",
    required: true,
    autofocus: true,
    autocomplete: "current-password",
    pattern: "\\s*[!-~][ -~]*\\s*",
    title: "A key has only ASCII characters.",
  });
  return h(
    "form",
    { class: "panel narrow", onsubmit: onSubmit(signIn) },
    h("h1", null, "Sign in"),
    field("API key or token", input, "The server prints its first key when it first starts."),
    h(
      "label",
      { class: "check" },
      h("input", { name: "lasting", type: "checkbox" }),
      "Stay signed in on this device",
    ),
    alert,
    h("button", { class: "primary" }, "Sign in"),
  );
}
