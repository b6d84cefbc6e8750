document.getElementById('root')!.textContent = 'Cyclone';
