import { list } from "./charts.js";

const jobs = await (await fetch("api/jobs")).json();
document.querySelector("main").append(list(jobs.map((job) => `${job.name}: ${job.health.state}`)));
