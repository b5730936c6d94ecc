document.getElementById("sign-out").addEventListener("click", async () => {
  await fetch("/sign-in", { method: "DELETE" });
  location.assign("/sign-in");
});

// A browser may keep a page in memory for Back and Forward whatever its headers say. So the page is emptied as it is
// put away, and asked for again if it comes back, when the service checks that its visitor is still signed in.
addEventListener("pagehide", (event) => event.persisted && document.body.replaceChildren());
addEventListener("pageshow", (event) => event.persisted && location.reload());
