document.getElementById("sign-out").addEventListener("click", async () => {
  await fetch("/sign-in", { method: "DELETE" });
  location.assign("/sign-in");
});
